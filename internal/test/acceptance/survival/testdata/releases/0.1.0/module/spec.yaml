base: 127.0.0.1:45845/base:1
platform: linux/amd64
sudo: false
steps: [{copy: runtime, to: /app}]
