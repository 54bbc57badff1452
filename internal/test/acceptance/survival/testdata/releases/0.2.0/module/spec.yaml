base: 127.0.0.1:38341/base:1
platform: linux/amd64
sudo: false
steps: [{copy: runtime, to: /app}]
lock_file: agent.lock.json
