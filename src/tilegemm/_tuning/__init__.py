"""`tilegemm tune`, and the profiles that it leaves for later processes."""
