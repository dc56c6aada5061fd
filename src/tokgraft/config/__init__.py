"""What the user may write. Jobs import only the light modules: `schema` loads pydantic."""
