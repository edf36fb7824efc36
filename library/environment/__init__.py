"""Devices, threads and logging, as scripts set them up."""
