version: 1
description: A failed postStart hook gets its container killed and restarted; a failed preStop hook only leaves an Event.

behaviors:
  - match: {pod: agent}
    runs:
      - {hooks: {postStart: {takes: 2s, fails: true}}}
      - {hooks: {preStop: {takes: 3s, fails: true}}}

steps:
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: agent}
      spec:
        containers:
          - name: agent
            image: "agent:1"
            lifecycle:
              postStart: {exec: {command: [register]}}
              preStop: {exec: {command: [deregister]}}
  - expect: {object: pod/agent, status: PostStartHookError}
  - expect: {object: pod/agent, ready: true, restarts: 1, for: 5s}
  - delete: pod/agent
  - expect: {object: pod/agent, phase: Succeeded, event: {reason: FailedPreStopHook}, within: 5s}
