"""`quadfusion export`: write the network's steps as ONNX files."""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

from quadfusion_ros.config import TrackerConfig
from quadfusion_ros.options import add_options, read_options
from quadfusion_ros.output import replacing

_OPTIONS = {"preset", "base", "weights", "precision", "sam2_model"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="Where to write one file for each step.")
    add_options(parser, TrackerConfig, skip=TrackerConfig.specs().keys() - _OPTIONS)
    parser.epilog = "The precision is fp32 unless int8 is asked for."


def run(arguments: argparse.Namespace) -> int:
    from quadfusion_ros.model.execution.onnx_step import OnnxStep
    from quadfusion_ros.tracking.tracker import Tracker

    config = read_options(arguments, TrackerConfig)
    precision = "fp32" if config.precision == "auto" else config.precision
    config = replace(
        config,
        device="cpu",
        runtime="onnx",
        precision=precision,
        onnx_provider="CPUExecutionProvider",
    )
    arguments.folder.mkdir(parents=True, exist_ok=True)
    # A new tracker has run every step, and these are the very files that it ran.
    for step in Tracker(config).runtime.steps.values():
        for file in step.files if isinstance(step, OnnxStep) else ():
            with replacing(arguments.folder / file.name) as draft:
                shutil.copyfile(file, draft)
            print(arguments.folder / file.name)
    return 0
