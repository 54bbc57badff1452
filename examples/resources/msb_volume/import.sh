terraform import msb_volume.cache npm-cache

# On another machine than the provider's:
terraform import msb_volume.cache npm-cache@ssh://agents@big.example.com
