ConfigInvalid configuration wait:
  - 'secret "keys" not found'
  - 'configmap "settings" not found'
  - "couldn't find key timeout in Secret shop/keys"
ConfigInvalid configuration change:
  - 'container has runAsNonRoot and image will run as root (pod: "web_shop(1)", container: app)'
  - 'container has runAsNonRoot and image has non-numeric user (web), cannot verify user is non-root (pod: "web_shop(1)", container: app)'
  - "container's runAsUser breaks non-root policy (pod: \"web_shop(1)\", container: app)"
  - 'error SubPath `/etc` must not be an absolute path'
  - "unable to provision SubPath `../a`: must not contain '..'"
  - 'missing value for POD_NAME'
  - 'environment variable key "A" not found in file "/a.env"'
  - 'failed to construct FQDN from pod hostname and cluster domain, FQDN a.b.svc is too long (64 characters is the max, 70 characters requested)'
StartFailed infrastructure wait:
  - 'failed to sync secret cache: timed out waiting for the condition'
  - 'failed to sync configmap cache: timed out waiting for the condition'
  - 'services have not yet been read at least once, cannot construct envvars'
  - 'object "shop"/"keys" not registered'
  - 'host IP unknown; known addresses: []'
  - "secrets \"keys\" is forbidden: User \"system:node:a\" cannot get resource \"secrets\": no relationship found between node 'a' and this object"
  - 'Get "https://10.0.0.1/api/v1/namespaces/shop/secrets/keys": dial tcp 10.0.0.1:443: connect: connection refused'
StartFailed infrastructure replace:
  - 'open /var/lib/kubelet/pods/1/etc-hosts: no space left on device'
  - 'create container log directory for container app failed: mkdir /var/log/pods/a: permission denied'
ConfigInvalid unknown unknown:
  - 'failed to prepare subPath for volumeMount "data" of container "app"'
  - 'cannot find volume "data" to mount into container "app"'
  - 'the secret handshake was not found'
  - ''
