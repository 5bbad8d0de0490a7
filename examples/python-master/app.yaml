name: primes
master:
  resources: { cpu: 0.1, memory: 128Mi }
  launch:
    command: [python3, examples/python-master/master.py]
