"""The application: pages, API, commands and jobs. All are thin, and call the packages below."""
