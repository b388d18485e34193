provider server {
    probe receive(int endpoint, const char *text);
    probe send__reply(int endpoint, long length);
};
