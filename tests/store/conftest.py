from tests.support.postgres import database, location, postgres

__all__ = ["database", "location", "postgres"]
