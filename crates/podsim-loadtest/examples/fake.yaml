# Sleeps for ten seconds, and sends no load.
apiVersion: kangal.hellofresh.com/v1
kind: LoadTest
metadata: {name: first-test}
spec: {type: Fake, distributedPods: 1, testFile: ""}
