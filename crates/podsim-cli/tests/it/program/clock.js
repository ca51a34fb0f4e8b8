// Every ten minutes, copies what its own metrics port serves into the config map `clock`.

const { readFileSync } = require("node:fs");
const http = require("node:http");
const https = require("node:https");

const account = (file) => readFileSync(`/var/run/secrets/kubernetes.io/serviceaccount/${file}`, "utf8");

function patch(data) {
  const options = {
    host: process.env.KUBERNETES_SERVICE_HOST,
    port: process.env.KUBERNETES_SERVICE_PORT,
    path: `/api/v1/namespaces/${account("namespace")}/configmaps/clock`,
    method: "PATCH",
    ca: account("ca.crt"),
    headers: { Authorization: `Bearer ${account("token")}`, "Content-Type": "application/merge-patch+json" },
  };
  https.request(options, (answer) => answer.resume()).end(JSON.stringify({ data }));
}

function scrape() {
  http.get("http://localhost:8080/metrics", async (answer) => patch(JSON.parse((await answer.toArray()).join(""))));
}

const started = performance.now();
const metrics = () => ({
  date: new Date().toISOString().slice(0, 16),
  minutesUp: `${Math.round((performance.now() - started) / 60_000)}`,
});
http.createServer((_, answer) => answer.end(JSON.stringify(metrics()))).listen(8080, scrape);
setInterval(scrape, 600_000);
