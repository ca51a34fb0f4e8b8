apiVersion: kangal.hellofresh.com/v1
kind: LoadTest
metadata: {name: k6}
spec: {type: K6, distributedPods: 2, testFile: c2NyaXB0, envVars: {TOKEN: open}}
