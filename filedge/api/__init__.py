"""One typed function for each command. `import filedge` gives them all, and loads each when it is first used."""
