# By the reference that `msb images` lists. The next apply rebuilds only if the configuration has another hash.
terraform import msb_image.agent agent:1fb41a826655
