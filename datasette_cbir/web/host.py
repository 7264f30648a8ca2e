"""Everything that differs between Datasette 0.65 and the 1.0 alphas."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import urlencode

from datasette import Forbidden


def is_alpha(datasette: Any) -> bool:
    return hasattr(datasette, "allowed")


async def can_view(datasette: Any, actor: Any, database: str, table: str) -> bool:
    """Whether Datasette would show this visitor a table."""
    if is_alpha(datasette):
        from datasette.resources import TableResource

        resource = TableResource(database, table)
        return await datasette.allowed(action="view-table", resource=resource, actor=actor)
    chain = [("view-table", (database, table)), ("view-database", database), "view-instance"]
    try:
        await datasette.ensure_permissions(actor, chain)
    except Forbidden:
        return False
    return True


async def is_singled_out(datasette: Any, actor: Any, database: str, table: str) -> bool:
    """Whether a side table is refused to a visitor who may view its catalog."""
    if is_alpha(datasette):
        return not await can_view(datasette, actor, database, table)
    resource = (database, table)
    return await datasette.permission_allowed(actor, "view-table", resource, default=None) is False


async def can_run_sql(datasette: Any, actor: Any, database: str) -> bool:
    if is_alpha(datasette):
        from datasette.resources import DatabaseResource

        resource = DatabaseResource(database)
        return await datasette.allowed(action="execute-sql", resource=resource, actor=actor)
    return await datasette.permission_allowed(actor, "execute-sql", database, default=True)


async def can_view_instance(datasette: Any, actor: Any) -> bool:
    if is_alpha(datasette):
        return await datasette.allowed(action="view-instance", actor=actor)
    return await datasette.permission_allowed(actor, "view-instance", default=True)


async def where_clauses(
    datasette: Any, database: str, table: str, filters: Any
) -> tuple[list[str], dict[str, Any]]:
    """The SQL of some `Filters`, as the table's own page builds it."""
    if not is_alpha(datasette):
        return filters.build_where_clauses(table)
    from datasette.filters import column_type_has_no_affinity

    columns = await datasette.databases[database].table_column_details(table)
    untyped = {column.name for column in columns if column_type_has_no_affinity(column.type)}
    return filters.build_where_clauses(table, no_affinity_columns=untyped)


def query_url(datasette: Any, database: str, sql: str, parameters: dict[str, Any]) -> str:
    """The query editor, with a statement in it."""
    editor = datasette.urls.database(database) + ("/-/query" if is_alpha(datasette) else "")
    return f"{editor}?{urlencode({**parameters, 'sql': sql})}"


def hide_tables(datasette: Any, database: str, tables: Iterable[str]) -> None:
    """Leave tables out of Datasette's lists, unless its configuration says otherwise."""
    level = datasette.config if is_alpha(datasette) else datasette._metadata_local
    for key in ("databases", database, "tables"):
        level[key] = level.get(key) or {}
        level = level[key]
    for table in tables:
        level[table] = {"hidden": True} | (level.get(table) or {})


def read_runner(db: Any) -> str:
    """The name of the method of a `Database` through which every read query runs."""
    return "_execute_fn" if hasattr(db, "_execute_fn") else "execute_fn"
