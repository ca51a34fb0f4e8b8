apiVersion: kangal.hellofresh.com/v1
kind: LoadTest
metadata: {name: fake}
spec: {type: Fake, distributedPods: 1, testFile: ""}
