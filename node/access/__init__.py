"""Who sees what. Only this folder reads a choice of the owner's, or makes a `Viewer`."""
