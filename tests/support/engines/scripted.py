from tests.support.scripted import ScriptedEngine

create = ScriptedEngine


def accepts(source):
    return source.startswith("scripted://")
