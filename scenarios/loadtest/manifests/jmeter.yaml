# The data is three rows of CSV.
apiVersion: kangal.hellofresh.com/v1
kind: LoadTest
metadata: {name: jmeter}
spec: {type: JMeter, distributedPods: 2, testFile: PHBsYW4vPg==, testData: YW5uLDEKYm9iLDIKY3ksMwo=}
