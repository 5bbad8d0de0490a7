import os

print(f"Hello from {os.environ['HEDDLE_CONTAINER']}, with {os.environ['HEDDLE_MEMORY_MIB']} MiB of memory")
