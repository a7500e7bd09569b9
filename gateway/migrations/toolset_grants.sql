-- The toolset that a grant is for. Its tokens can use nothing else.
ALTER TABLE grants ADD COLUMN toolset TEXT;
