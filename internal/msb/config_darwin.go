package msb

const managedFile = "/Library/Application Support/microsandbox/managed.json"
