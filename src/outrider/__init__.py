"""A team of coding agents for DeepSeek Harness."""
