use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChannelSettings {
    /// Where Telegram's Bot API is. It is read when a channel is added or pagu starts.
    pub telegram_url: String,
    /// Where Discord's API is. It names the gateway itself.
    pub discord_url: String,
}

impl Default for ChannelSettings {
    fn default() -> Self {
        Self { telegram_url: "https://api.telegram.org".into(), discord_url: "https://discord.com/api/v10".into() }
    }
}
