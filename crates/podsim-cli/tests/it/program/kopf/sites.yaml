version: 1
description: Each site gets a server, which goes when the site does.
faults: all
steps:
  - apply: crd.yaml
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: blog}, spec: {page: Hello}}
  - expect: {object: deploy/blog, match: {status: {readyReplicas: 1}}}
  - apply: {apiVersion: example.com/v1, kind: Site, metadata: {name: shop}, spec: {page: Sale}}
  - expect: {object: deploy/shop, match: {status: {readyReplicas: 1}}}
  - delete: site/blog
  - expect: {object: deploy/blog, absent: true}
