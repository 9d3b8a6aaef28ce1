"""Turn a robot towards the tracked target, and stand still unless it is in sight right now.

    python examples/follower.py --ros-args -r cmd_vel:=/my_robot/cmd_vel

The camera is taken to look straight ahead.
"""

import math
import signal
import time
from contextlib import suppress

import rclpy
from geometry_msgs.msg import Twist
from quadfusion_ros.msg import Track, TrackArray
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

GAIN = 1.5  # rad/s for each radian that the target is off centre
MAX_TURN = 0.8  # rad/s
MAX_AGE = 0.3  # seconds since the last track came
FIELD_OF_VIEW = math.radians(60)  # assumed when there is no camera_info


class Follower(Node):
    def __init__(self) -> None:
        super().__init__("follower")
        self._turn, self._heard = 0.0, -math.inf
        self.commands = self.create_publisher(Twist, "cmd_vel", 1)
        self.create_subscription(TrackArray, "tracks", self._aim, 1)
        self.create_timer(0.05, self._steer, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _aim(self, message: TrackArray) -> None:
        self._turn, self._heard = 0.0, time.monotonic()
        # Always the same target, even when it is lost and another is in sight.
        track = min(message.tracks, key=lambda each: each.id, default=None)
        if track is None or track.state != Track.TRACKING:
            return
        right = math.atan2(track.bearing.x, track.bearing.z)
        if math.isnan(right):
            right = ((track.x + track.width / 2) / message.image_width - 0.5) * FIELD_OF_VIEW
        self._turn = max(-MAX_TURN, min(MAX_TURN, -GAIN * right))

    def _steer(self) -> None:
        command = Twist()
        if time.monotonic() - self._heard < MAX_AGE:
            command.angular.z = self._turn
        self.commands.publish(command)


def main() -> None:
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)  # ROS must outlive Ctrl-C
    for number in (signal.SIGINT, signal.SIGTERM):  # however it is ended, the robot must stop
        signal.signal(number, signal.default_int_handler)
    follower = Follower()
    with suppress(KeyboardInterrupt):
        rclpy.spin(follower)
    follower.commands.publish(Twist())
    time.sleep(0.1)  # let it be delivered


if __name__ == "__main__":
    main()
