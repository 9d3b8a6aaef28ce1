#!/usr/bin/env bash
# Every GPU test and benchmark. Needs neither ROS nor a network: without the pretrained
# models in the cache, it times seeded random weights.
set -euo pipefail
cd "$(dirname "$0")/.."
export HF_HUB_OFFLINE=1
python=${PYTHON:-python3}
device=${DEVICE:-cuda}
quadfusion() { "$python" -m quadfusion_ros "$@"; }

weights=()
quadfusion download > /dev/null 2>&1 || weights=(--random-weights)

"$python" -m pytest -m gpu test/model test/tracking test/training
for preset in fast accurate; do
  quadfusion bench tracker --device "$device" --preset "$preset" "${weights[@]}"
done
quadfusion bench scan --device "$device"
quadfusion bench paper --device "$device"
