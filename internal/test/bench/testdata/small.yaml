packages: [git, jq, make, python3]
opencode: {version: 1.18.33, prebake: false}
