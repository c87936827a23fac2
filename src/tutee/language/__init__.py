"""From an instruction to the objectives that it asks for."""
