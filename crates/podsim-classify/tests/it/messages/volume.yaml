VolumeFailed configuration wait:
  - 'MountVolume.SetUp failed for volume "a" : secret "keys" not found'
  - 'MountVolume.SetUp failed for volume "a" : configmap references non-existent config key: b'
  - 'MountVolume.SetUp failed for volume "a" : failed to fetch token: serviceaccounts "web" not found'
  - 'MountVolume.SetUp failed for volume "a" : hostPath type check failed: /data is not a directory'
  - 'Unable to attach or mount volumes: unmounted volumes=[a]: error processing PVC shop/a: failed to fetch PVC from API server: persistentvolumeclaims "a" not found'
VolumeFailed configuration change:
  - 'Unable to attach or mount volumes: unmounted volumes=[a]: volume a has volumeMode Block, but is specified in volumeMounts'
VolumeFailed infrastructure wait:
  - 'MountVolume.SetUp failed for volume "a" : failed to sync configmap cache: timed out waiting for the condition'
  - 'MountVolume.SetUp failed for volume "a" : object "shop"/"kube-root-ca.crt" not registered'
  - 'MountVolume.SetUp failed for volume "a" : mounter.SetUpAt failed to get CSI client: driver name secrets-store.csi.k8s.io not found in the list of registered CSI drivers'
  - 'MountVolume.SetUp failed for volume "a" : failed to fetch token: Post "https://10.0.0.1/token": dial tcp 10.0.0.1:443: i/o timeout'
  - 'MountVolume.MountDevice failed for volume "a" : rpc error: code = Aborted desc = an operation is pending'
  - 'Multi-Attach error for volume "a" Volume is already exclusively attached to one node'
  - 'Unable to attach or mount volumes: unmounted volumes=[a], unattached volumes=[], failed to process volumes=[]: context deadline exceeded'
VolumeFailed infrastructure replace:
  - 'MountVolume.SetUp failed for volume "a" : write /var/lib/kubelet/pods/1/a: no space left on device'
VolumeFailed unknown unknown:
  - 'MountVolume.SetUp failed for volume "a" : mount failed: exit status 32'
  - 'MountVolume.SetUp failed for volume "secret" : rpc error: code = Unknown desc = the secret helper was not found'
