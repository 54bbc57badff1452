terraform import msb_volume.cache npm-cache
