# An example for `warpline kube manifest --config`. docs/kubernetes.md lists every key.
args: -t cuda,nvtx --delay 30 --duration 60 -o /traces/{POD_NAME}.{PROCESS_NAME}.{UID}
injectionIncludePatterns:
  - '\b(vllm|torchrun)\b'
volumes:
  - name: traces
    persistentVolumeClaim: {claimName: traces}
volumeMounts:
  - {name: traces, mountPath: /traces}
