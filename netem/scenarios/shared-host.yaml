# One client sends frames of many sizes and poses over one connection, and takes commands.
mode: routing
link: {delay: 1ms, rate: 100Mbit}
publishers:
  - {host: robot, topic: robot/camera, messages: 100, rate: 20Hz, size: 50kB..150kB}
  - {host: robot, topic: robot/pose, messages: 950, rate: 190Hz, size: 128B}
  - {topic: robot/command, messages: 350, rate: 70Hz, size: 64B}
subscribers:
  - {filter: [robot/camera, robot/pose]}
  - {host: robot, filter: robot/command}
