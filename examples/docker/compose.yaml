# Two containers share GPU 0 under one quota of 20G, each within its own limit.
#
# On the host, with bsguard installed under /usr/local:
#   bsguard quota set team 20G --dir /var/tmp/team-gpu
#   USER_ID=$(id -u) docker compose up
#
# The images need no change. The ledgers' folder must be a bind mount: it is how the containers see
# each other.

x-guarded: &guarded
  image: example.com/your/image
  # The folder is private to the user who made it.
  user: "${USER_ID:?set USER_ID to the output of id -u}"
  volumes:
    - /usr/local/lib/libbsguard.so:/opt/bsguard/libbsguard.so:ro
    - /var/tmp/team-gpu:/run/bsguard
  deploy:
    resources:
      reservations:
        devices:
          - driver: nvidia
            device_ids: ["0"]
            capabilities: [gpu]

x-environment: &environment
  LD_PRELOAD: /opt/bsguard/libbsguard.so
  BSGUARD_DIR: /run/bsguard
  BSGUARD_GROUP: team

services:
  train:
    <<: *guarded
    command: [python, train.py]
    environment:
      <<: *environment
      BSGUARD_JOB: train
      BSGUARD_LIMIT: 16G
      BSGUARD_WARN: 90%

  evaluate:
    <<: *guarded
    command: [python, evaluate.py]
    environment:
      <<: *environment
      BSGUARD_JOB: evaluate
      BSGUARD_LIMIT: 6G
