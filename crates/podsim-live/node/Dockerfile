# The machines of `podsim live --container`: a control plane or a node, as podsim's scripts decide.
#
#   docker build --tag podsim-node:1.34.3 crates/podsim-live/node

# Debian 13's etcd is new enough to feed the API server's watch cache.
ARG BASE=debian:13
FROM $BASE

RUN apt-get update && \
    apt-get install --yes --no-install-recommends \
        busybox-static ca-certificates containerd containernetworking-plugins curl etcd-server \
        iproute2 iptables openssl runc tini unzip zstd && \
    rm -rf /var/lib/apt/lists/* /var/cache/apt

# Kubernetes is conda-forge's build for x86-64.
RUN set -eu; \
    unpack() { \
        name=kubernetes-$1-1.34.3-h6950dcc_0; sum=$2; shift 2; \
        curl --fail --silent --show-error --location --output package \
            "https://conda.anaconda.org/conda-forge/linux-64/$name.conda"; \
        echo "$sum  package" | sha256sum --check; \
        unzip -p package "pkg-$name.tar.zst" | tar --zstd -x -C /usr/local "$@"; \
    }; \
    unpack server 631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907 \
        bin/kube-apiserver bin/kube-controller-manager bin/kube-scheduler; \
    unpack node d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16 bin/kubelet; \
    rm package

VOLUME ["/var/lib/containerd", "/var/lib/kubelet", "/var/log"]
ENTRYPOINT ["tini", "--"]
