apiVersion: kangal.hellofresh.com/v1
kind: LoadTest
metadata: {name: jmeter}
spec:
  type: JMeter
  distributedPods: 2
  testFile: PHBsYW4vPg==
  envVars:
    JMETER_WORKER_REMOTE_CUSTOM_DATA_ENABLED: "true"
    JMETER_WORKER_REMOTE_CUSTOM_DATA_BUCKET: customers
    RCLONE_CONFIG_REMOTECUSTOMDATA_SECRET_ACCESS_KEY: opensesame
