#!/usr/bin/env bash
# Unpacks RADV from Debian 12's backports into a folder, and wraps it as a driver that needs no card.
# It changes nothing outside that folder.
#
# Usage: cardless_radv.sh FOLDER VULKAN_HEADERS
set -euo pipefail
wrapper=$(realpath "$(dirname "$0")/../tests/native/cardless_driver.cpp")
headers=$(realpath "$2")
mkdir -p "$1/lists/partial"
cd "$1"

keys=/usr/share/keyrings/debian-archive-keyring.gpg
echo "deb [signed-by=$keys] http://deb.debian.org/debian bookworm-backports main" >sources.list
apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
  -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
"${apt[@]}" update
"${apt[@]}" download -t bookworm-backports mesa-vulkan-drivers libdrm2 libdrm-amdgpu1
for package in *.deb; do dpkg -x "$package" .; done

g++ -std=c++20 -shared -fPIC -I"$headers" "$wrapper" -o cardless.so
echo '{"file_format_version": "1.0.0", "ICD": {"api_version": "1.4.0", "library_path": "./cardless.so"}}' >driver.json
