"""Takes the code from the project above. A symbolic link would not survive a clone on Windows."""

from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedSource(BuildHookInterface):
    def initialize(self, version, build_data):
        here = Path(self.root)
        project = here if (here / "src").is_dir() else here.parent  # An sdist has its own copy.
        places = {"src/midfold": "src/midfold", "LICENSE": "LICENSE"}
        if self.target_name == "wheel":
            places = {"src/midfold": "midfold", "LICENSE": "midfold/LICENSE"}
        build_data["force_include"] |= {str(project / name): to for name, to in places.items()}
