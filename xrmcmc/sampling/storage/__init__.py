"""Where draws and checkpoints go as they are made."""
