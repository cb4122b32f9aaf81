apiVersion: v2
name: warpline
description: Profiles the GPU work of pods that are labelled warpline-profile=enabled
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0" # The collector is a native sidecar.
