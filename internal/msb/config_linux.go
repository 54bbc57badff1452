package msb

const managedFile = "/etc/microsandbox/managed.json"
