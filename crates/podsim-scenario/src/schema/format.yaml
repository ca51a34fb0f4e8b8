# The scenario format, for editors. `mod.rs` fills in what a registry and the cluster decide.
$schema: http://json-schema.org/draft-07/schema#
title: A podsim scenario
type: object
additionalProperties: false
required: [version, steps]
examples: [{version: 1, steps: [{wait: 1s}]}]
properties:
  version: {description: The format's version., const: 1}
  description: &text {type: [string, number, boolean]}
  namespace: {description: Where objects without a namespace go., <<: *text}
  nodes: {$ref: "#/definitions/nodes"}
  behaviors:
    description: What containers do. The first that matches wins.
    type: [array, "null"]
    items: {$ref: "#/definitions/behavior"}
  controllers:
    description: The code under test.
    type: [array, "null"]
    items: {$ref: "#/definitions/controller"}
  disable:
    description: Built-in controllers to switch off.
    anyOf: [&builtIn {$ref: "#/definitions/builtIn"}, {type: array, items: *builtIn}]
  faults:
    description: What goes wrong for the code under test.
    anyOf: [&fault {$ref: "#/definitions/fault"}, {type: array, items: *fault}]
  outlastFaults: {description: Whether `within` starts anew after each scripted fault., type: boolean}
  faultsMayMiss: {description: Whether a scripted fault that never strikes is only a warning., type: boolean}
  seed: &whole {type: integer, minimum: 0}
  budget:
    description: How far a run may go before it is stopped.
    <<: &closed {type: object, additionalProperties: false}
    properties: {time: &duration {$ref: "#/definitions/duration"}, writes: *whole}
  invariants:
    description: Checks after every write.
    type: [array, "null"]
    items: {$ref: "#/definitions/invariant"}
  steps: {description: "What happens, in order.", type: array, minItems: 1, items: {$ref: "#/definitions/step"}}

definitions:
  duration:
    description: A duration, such as 500ms, 90s or 1h30m.
    anyOf:
      - {type: string, pattern: '^\+?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$'}
      - {const: 0}
  span: {description: "A stretch of time, such as 20s..40s or 30s..", type: string, pattern: '\.\.'}
  quantity: {description: "A quantity, such as 500m or 2Gi.", type: [string, number]}
  reference: {description: "An object as kind/name, such as deploy/web.", type: string, pattern: "^[^/]*/[^/* ]+$"}
  texts: {type: [string, number, boolean, array], items: *text}
  labels: {type: object, additionalProperties: *text}
  bounds:
    description: A number, or a range.
    anyOf: [*whole, {<<: *closed, properties: {min: *whole, max: *whole}}]

  nodes:
    description: Machines, each a name or a description.
    anyOf: [&node {$ref: "#/definitions/node"}, {type: array, items: *node}]
  node:
    anyOf:
      - type: string
      - <<: *closed
        required: [name]
        properties:
          name: *text
          count: {description: Makes NAME-1 to NAME-N., type: integer, minimum: 1}
          cpu: &quantity {$ref: "#/definitions/quantity"}
          memory: *quantity
          pods: *whole
          labels: &labels {$ref: "#/definitions/labels"}
          taints: {anyOf: [&taint {$ref: "#/definitions/taint"}, {type: array, items: *taint}]}
          resources: {description: Extended resources., type: object, additionalProperties: *quantity}
  taint:
    anyOf:
      - {description: "key=value:Effect", type: string, pattern: ":(NoSchedule|PreferNoSchedule|NoExecute)$"}
      - <<: *closed
        required: [key, effect]
        examples: [{key: dedicated, effect: NoSchedule}]
        properties: {key: *text, value: *text, effect: {enum: [NoSchedule, PreferNoSchedule, NoExecute]}}

  behavior:
    <<: *closed
    properties:
      match:
        description: Globs and labels, all of which must hold.
        <<: *closed
        properties: {image: *text, container: *text, pod: *text, namespace: *text, node: *text, labels: *labels}
      runs:
        description: One for each start of the container; the last one repeats.
        type: [array, "null"]
        items: {$ref: "#/definitions/run"}
      pull:
        description: The image is not on the node, and arrives so.
        <<: *closed
        dependencies: {times: [fails]}
        properties: {takes: *duration, fails: {enum: [notFound, unreachable]}, times: *whole}
  run:
    <<: *closed
    dependencies: {exitCode: [exitAfter]}
    properties:
      exitAfter: *duration
      exitCode: &exitCode {type: integer, minimum: 0, maximum: 255}
      oomAfter: *duration
      startError: {description: The process cannot be started., type: boolean}
      readyAfter: *duration
      failing:
        description: When the process fails each probe.
        <<: *closed
        properties:
          startup: &spans {anyOf: [&span {$ref: "#/definitions/span"}, {type: array, items: *span}]}
          readiness: *spans
          liveness: *spans
      onTerm:
        description: What the process does on SIGTERM.
        anyOf: [{const: ignore}, {<<: *closed, properties: {exitAfter: *duration, exitCode: *exitCode}}]
      hooks:
        description: How the hooks in the container's spec go.
        <<: *closed
        properties:
          postStart: &hook {<<: *closed, properties: {takes: *duration, fails: {type: boolean}}}
          preStop: *hook
      logs: &texts {$ref: "#/definitions/texts"}
      terminationMessage: *text
      writes:
        description: Fills a volume, or without one the container's own file system.
        <<: *closed
        required: [size]
        properties: {after: *duration, volume: *text, size: *quantity}
      uses:
        description: Uses this much memory.
        <<: *closed
        required: [memory]
        properties: {after: *duration, memory: *quantity}

  fault:
    anyOf:
      - {description: The seed draws faults of every kind., const: all}
      - description: The seed draws faults of this kind.
        enum: [error, latency, lostAnswer, lag, dropWatch, staleRead, crash, secondInstance, killPod, killNode]
      - description: A request is refused.
        <<: *closed
        required: [error]
        examples: [{error: 500}]
        properties:
          error: &code {type: integer, minimum: 400, maximum: 599}
          precondition: {description: Only requests that name a resourceVersion., const: true}
          <<: &request
            controller: {type: string}
            verb: {enum: [get, list, watch, create, update, patch, delete, write]}
            kind: {type: string}
            subresource: {type: string}
            <<: &occasion
              name: {description: A glob., type: string}
              nth: {description: "Only this match, counting from 1.", type: integer, minimum: 1}
              during: *span
      - description: A request is slow to reach the server.
        <<: *closed
        required: [latency]
        examples: [{latency: 5s}]
        properties: {latency: *duration, <<: *request}
      - description: A write is applied, but its answer is lost.
        <<: *closed
        required: [lostAnswer]
        examples: [{lostAnswer: true}]
        properties: {lostAnswer: {anyOf: [{const: true}, {const: 504}]}, <<: *request}
      - description: A watch event is late.
        <<: *closed
        required: [lag]
        examples: [{lag: 5s}]
        properties: {lag: *duration, <<: *request}
      - description: A watch is closed.
        <<: *closed
        required: [dropWatch]
        examples: [{dropWatch: true}]
        properties: {dropWatch: {const: true}, <<: *request}
      - description: A watch expires.
        <<: *closed
        required: [dropWatch]
        examples: [{dropWatch: 410}]
        properties: {dropWatch: {const: 410}, down: *duration, <<: *request}
      - description: A read that allows a stale answer gets one.
        <<: *closed
        required: [staleRead]
        examples: [{staleRead: 30s}]
        properties:
          staleRead:
            anyOf:
              - *duration
              - {type: object, required: [writes], maxProperties: 1, properties: {writes: {type: integer, minimum: 1}}}
          <<: *request
      - description: The controller crashes and starts again.
        <<: *closed
        required: [crash]
        examples: [{crash: after}]
        properties: {crash: {enum: [before, after, onEvent]}, down: *duration, <<: *request}
      - description: A new instance starts while the old one runs for this long.
        <<: *closed
        required: [secondInstance]
        examples: [{secondInstance: 10s}]
        properties: {secondInstance: *duration, <<: *request}
      - description: A running pod dies.
        <<: *closed
        required: [killPod]
        examples: [{killPod: delete}]
        properties: {killPod: {enum: [delete, force, process]}, after: *duration, <<: *occasion}
      - description: A node goes silent for this long.
        <<: *closed
        required: [killNode]
        examples: [{killNode: 2m}]
        properties: {killNode: *duration, after: *duration, <<: *occasion}

  expectation:
    <<: *closed
    oneOf: [{required: [object]}, {required: [kind]}, {required: [sink]}]
    properties:
      <<: &subject
        object: &reference {$ref: "#/definitions/reference"}
        kind: {description: "A set: the objects of this kind.", <<: *text}
        selector: {description: As for kubectl -l., <<: *text}
        namespace: {description: 'With "*", all namespaces.', <<: *text}
      sink: {description: A part of a message that the sink has received., type: object}
      count: &bounds {$ref: "#/definitions/bounds"}
      absent: {type: boolean}
      match: {description: A partial object., type: object, minProperties: 1}
      phase: *text
      ready: {type: boolean}
      restarts: *bounds
      node: *text
      status: {description: What kubectl's STATUS column says., <<: *text}
      event: {<<: *closed, minProperties: 1, properties: {reason: *text, message: *text}}
      logs:
        description: A glob for a whole line of the log.
        anyOf:
          - *text
          - {<<: *closed, required: [line], properties: {line: *text, container: *text, previous: {type: boolean}}}
      within: *duration
      for: *duration
      as: {description: "Keeps the object's name for later steps, as $NAME.", <<: *text}
  untimed:
    allOf:
      - $ref: "#/definitions/expectation"
      - not: {anyOf: [{required: [within]}, {required: [for]}, {required: [as]}, {required: [logs]}]}
  invariant:
    <<: *closed
    minProperties: 1
    maxProperties: 1
    properties:
      always: &untimed {$ref: "#/definitions/untimed"}
      never: *untimed
      stays: *untimed
      settles: {description: The time in which the controllers come to rest., anyOf: [*duration, {const: eventually}, {const: never}]}
      endsAsWithoutFaults: {const: true}

  step:
    <<: *closed
    minProperties: 1
    properties:
      apply:
        description: An object, a file, a folder, or a list of them.
        type: [object, string, array]
        items: {type: [object, string]}
      serverSide: {type: boolean}
      refused: {description: Announces a refusal., anyOf: [{type: boolean}, {const: maybe}, *code]}
      expect: {$ref: "#/definitions/expectation"}
      wait: {anyOf: [*duration, {<<: *closed, required: [until], properties: {until: *duration}}]}
      patch:
        <<: &aboutObjects {<<: *closed, oneOf: [{required: [object]}, {required: [kind]}]}
        required: [with]
        properties:
          <<: &acting
            <<: *subject
            limit: {description: Only the first created of the set., type: integer, minimum: 1}
          with: {type: [object, array]}
          type: {enum: [strategic, merge, json]}
          subresource: *text
      setImage: {<<: *aboutObjects, required: [image], properties: {<<: *acting, container: *text, image: *text}}
      label: &relabel {<<: *aboutObjects, properties: {<<: *acting, set: *labels, remove: *texts}}
      annotate: *relabel
      scale: {<<: *aboutObjects, required: [replicas], properties: {<<: *acting, replicas: *whole}}
      undo:
        description: As kubectl rollout undo.
        anyOf: [*reference, {<<: *aboutObjects, properties: {<<: *acting, toRevision: {type: integer, minimum: 1}}}]
      delete:
        description: Asks, and does not wait.
        anyOf:
          - *reference
          - <<: *aboutObjects
            properties:
              <<: *acting
              gracePeriod: *duration
              force: {type: boolean}
              cascade: {enum: [background, foreground, orphan]}
      evict:
        description: Uses the Eviction API.
        anyOf: [*reference, {<<: *aboutObjects, properties: *acting}]
      exec: {<<: *aboutObjects, required: [command], properties: {<<: *acting, container: *text, command: *texts}}
      kill:
        description: Kills the process from outside.
        anyOf: [*reference, {<<: *aboutObjects, properties: {<<: *acting, container: *text}}]
      failProbe: &probe
        <<: *aboutObjects
        required: [probe]
        properties: {<<: *acting, container: *text, probe: {enum: [startup, readiness, liveness]}}
      passProbe: *probe
      cordon: &nodeName {description: A node's name., <<: *text}
      uncordon: *nodeName
      drain: {anyOf: [*nodeName, {<<: *closed, required: [node], properties: {node: *nodeName, within: *duration}}]}
      taint:
        <<: *closed
        required: [node]
        oneOf: [{required: [add]}, {required: [remove]}]
        properties: {node: *nodeName, add: *taint, remove: *text}
      stopNode: *nodeName
      startNode: *nodeName
      addNode: {$ref: "#/definitions/nodes"}
      removeNode: *nodeName
      crash: &controllerName {description: A controller's name., <<: *text}
      restart: *controllerName
      hold: &watch
        anyOf:
          - *controllerName
          - {<<: *closed, required: [controller], properties: {controller: *controllerName, kind: *text}}
      release: *watch
