import typer

from jaxids.cli import app

COMMANDS = typer.main.get_command(app).commands


def test_the_list_of_commands_fits_80_columns_uncut():
    assert [name for name, each in COMMANDS.items() if "..." in each.get_short_help_str(63)] == []


def test_every_option_is_explained_in_sentences():
    helps = {(name, p.name): p.help or "" for name, each in COMMANDS.items() for p in each.params}
    assert [
        key for key, text in helps.items() if not (text[:1].isupper() and text[-1] == ".")
    ] == []


def test_a_malformed_pair_is_blamed_on_its_own_option(cli):
    assert "--add takes KEY=VALUE" in cli("evade", "ids", "flows.csv", "--add", "duration").err
