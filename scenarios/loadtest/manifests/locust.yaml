apiVersion: kangal.hellofresh.com/v1
kind: LoadTest
metadata: {name: locust}
spec:
  type: Locust
  distributedPods: 2
  testFile: aW1wb3J0IGxvY3VzdA==
  targetURL: http://shop
  duration: 30000000000
