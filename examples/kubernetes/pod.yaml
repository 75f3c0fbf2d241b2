# Two programs in one pod share a GPU under a quota of 20G, each within its own limit.
#
# Build the bsguard image from examples/docker/Dockerfile, and put your own images in place of the
# other two. Two containers get the same card only where NVIDIA's device plugin offers it more than
# once (time-slicing). To share a quota between pods, make the ledgers' volume a hostPath.
apiVersion: v1
kind: Pod
metadata:
  name: shared-gpu
spec:
  restartPolicy: Never
  # One user throughout, because ledgers are private to whoever makes them.
  securityContext:
    runAsUser: 1000
    runAsGroup: 1000
  volumes:
    - name: shim
      emptyDir: {}
    - name: ledgers
      emptyDir:
        medium: Memory
  initContainers:
    - name: bsguard
      image: bsguard
      imagePullPolicy: IfNotPresent
      command:
        - sh
        - -ec
        - |
          cp /usr/local/lib/libbsguard.so /opt/bsguard/
          bsguard quota set pod 20G --dir /run/bsguard
      volumeMounts: &mounts
        - {name: shim, mountPath: /opt/bsguard}
        - {name: ledgers, mountPath: /run/bsguard}
  containers:
    - name: train
      image: example.com/your/trainer
      env:
        - {name: LD_PRELOAD, value: /opt/bsguard/libbsguard.so}
        - {name: BSGUARD_DIR, value: /run/bsguard}
        - {name: BSGUARD_GROUP, value: pod}
        - {name: BSGUARD_JOB, value: train}
        - {name: BSGUARD_LIMIT, value: 16G}
        - {name: BSGUARD_WARN, value: 90%}
      volumeMounts: *mounts
      resources:
        limits: {nvidia.com/gpu: 1}
    - name: serve
      image: example.com/your/server
      env:
        - {name: LD_PRELOAD, value: /opt/bsguard/libbsguard.so}
        - {name: BSGUARD_DIR, value: /run/bsguard}
        - {name: BSGUARD_GROUP, value: pod}
        - {name: BSGUARD_JOB, value: serve}
        - {name: BSGUARD_LIMIT, value: 6G}
      volumeMounts: *mounts
      resources:
        limits: {nvidia.com/gpu: 1}
