name: growing-worker
master:
  resources: { cpu: 100m, memory: 256Mi }
  launch:
    command: [node, examples/growing-worker/master.ts]
