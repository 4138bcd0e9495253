"""Settings: connecting an agent, who may do what, what is kept, and how advice is matched."""

import streamlit as st

from pages.settings.connect import show_connect
from pages.settings.conversations import show_conversations
from pages.settings.embedder import show_embedder_settings
from pages.settings.features import show_features
from pages.settings.gate import show_gate
from pages.settings.keys import show_keys
from pages.settings.people import show_people
from pages.settings.privacy import show_privacy
from pages.settings.retention import show_retention
from pages.settings.webhook import show_webhook
from pages.widgets.views import choose_view

_VIEWS = {
    "Connect": show_connect,
    "Conversations": show_conversations,
    "People": show_people,
    "Keys": show_keys,
    "Gate": show_gate,
    "Webhook": show_webhook,
    "Privacy": show_privacy,
    "Retention": show_retention,
    "Task features": show_features,
    "Retrieval": show_embedder_settings,
}


def show() -> None:
    st.title("Settings")
    _VIEWS[choose_view(list(_VIEWS))]()
