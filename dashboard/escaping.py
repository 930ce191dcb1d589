"""Escaping of users' text for Streamlit's Markdown and for Plotly's labels."""

import html
import re


def markdown(text: object) -> str:
    # Streamlit finds emoji, icons, arrows and bare links after Markdown is parsed, so a word joiner breaks those up.
    text = re.sub(r"(?<=:)(?=\S)|(?=@)|(?<=www)(?=\.)|(?<=[-<>~])(?=[->=])", "\u2060", " ".join(str(text).split()))
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def plotly(text: object) -> str:
    return html.escape(str(text), quote=False).replace("\n", "<br>")


def without_flags(message: str) -> str:
    """A message from the library, without the command-line flags that it suggests."""
    return re.sub(r" \(--[^()]*\)", "", message)
