"""What a detector is made of: the protocol, and one module or folder for each kind."""
