ready:
	touch ready
