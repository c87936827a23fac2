"""Methods that use a model of the environment: to imagine experience, or to look ahead before acting."""
