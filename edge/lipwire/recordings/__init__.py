"""DATA: manifests and folders of recordings."""
