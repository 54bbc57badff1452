# The first msb_image of the README.
tools:
  claude: {version: 2.1.358}
