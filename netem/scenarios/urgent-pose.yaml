# An urgent pose passes frames that take more than the robot's link has, and that never wait.
mode: direct
link: {delay: 1ms, rate: 50Mbit}
publishers:
  - {host: robot, topic: robot/camera, messages: 150, rate: 30Hz, size: 300kB, never-wait: true}
  - {host: robot, topic: robot/pose, messages: 950, rate: 190Hz, size: 128B, urgency: 1}
subscribers:
  - {filter: robot/#, queue-size: 1MiB}
