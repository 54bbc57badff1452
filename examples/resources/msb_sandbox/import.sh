# The next apply takes the VM over. Its plan says whether that restarts or recreates it.
terraform import msb_sandbox.dev dev

# On another machine than the provider's:
terraform import msb_sandbox.dev dev@ssh://agents@big.example.com
