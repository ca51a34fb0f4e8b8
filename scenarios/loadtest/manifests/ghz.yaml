apiVersion: kangal.hellofresh.com/v1
kind: LoadTest
metadata: {name: ghz}
spec: {type: Ghz, distributedPods: 2, testFile: e30=, envVars: {TOKEN: open}}
